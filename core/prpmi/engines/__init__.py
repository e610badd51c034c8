"""Fill a folder of partitions, and spread the filling over the workers of a Ray cluster."""
