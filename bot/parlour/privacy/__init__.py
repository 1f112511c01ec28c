"""Export, deletion and retention of what is stored."""
