"""Safe access to the files that confined code can write."""
