"""The five kinds of plugin and how they are found."""
