"""Whose data each table holds, and the export and deletion that follow from that."""
