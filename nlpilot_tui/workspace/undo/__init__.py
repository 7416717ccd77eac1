"""Undo by content: what each changing call did to the files, kept in a store of our own."""
