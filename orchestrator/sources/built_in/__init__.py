"""The models under workloads/models/, which the catalog lists."""
