"""What the models alone cannot tell: rules across fields, and across documents."""
