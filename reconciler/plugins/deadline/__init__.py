"""Plugin folders written for Deadline's Balancer."""
