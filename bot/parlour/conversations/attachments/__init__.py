"""The files that come with a question: reading them, and keeping them within the model's reach."""
