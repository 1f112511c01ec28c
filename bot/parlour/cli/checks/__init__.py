"""What `parlour check` tries."""
