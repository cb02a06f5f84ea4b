"""What a run needs when its kernel is on another machine."""
