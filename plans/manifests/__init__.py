"""What users commit: the models of their manifests, and how files become them."""
