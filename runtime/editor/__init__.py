"""Editor support: a language server, and Pygments lexers."""
