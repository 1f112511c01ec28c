"""What a call to a model costs."""
