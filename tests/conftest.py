import unitreg as ur

# Progress lines come with the clock, so a busy machine would add them to the output that tests compare.
ur.set_progress(False)
