"""From a requirement to a feedback controller: exploring, designs from learned models, and their search."""
