"""What confined code may touch, how that is enforced, and safe paths for the server."""
