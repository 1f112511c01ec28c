"""What `parlour chat` shows: one plain answer, or a conversation."""
