"""From a plan to code: blocks of steps, regions of those, and a function for each region."""
