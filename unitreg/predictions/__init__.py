"""What a regression and its draws say of rows, fitted or new."""
