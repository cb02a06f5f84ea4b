"""Starting kernels through the server's own manager, and talking to them."""
