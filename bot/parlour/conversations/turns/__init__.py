"""One turn, from a question that arrives to an answer that is stored."""
