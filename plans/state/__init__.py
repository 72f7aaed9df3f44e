"""What is stored in the cluster. Every later version must read it: only add fields."""
