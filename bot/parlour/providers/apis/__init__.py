"""One adapter for each API. An adapter writes the request and reads the stream."""
