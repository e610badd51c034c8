"""The four kinds of plugin and how they are found."""
