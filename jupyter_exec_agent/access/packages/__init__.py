"""Installs granted packages into `state_dir`, where no code can change them, and lends them out."""
