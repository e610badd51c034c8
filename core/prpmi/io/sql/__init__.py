"""Tables in databases, through SQLAlchemy."""
