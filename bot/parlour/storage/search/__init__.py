"""The two search indexes: one of messages, and one of documents' passages."""
