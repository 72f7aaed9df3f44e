"""What a set of files would do to a cluster, found with the daemon's own code and no write."""
