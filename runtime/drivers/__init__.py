"""The robots that a program can run on, behind one interface."""
