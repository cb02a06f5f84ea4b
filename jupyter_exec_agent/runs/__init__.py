"""One run, from sending its code to its final status. Start reading at `executor`."""
