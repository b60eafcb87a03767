"""Programs as SIMD machine code, through llvmlite, and their chaining into a log density with its gradient."""
