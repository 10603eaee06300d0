"""What is inside a bag's messages: their types, and a decoder for each encoding."""
