"""The user's weights and photos, found, checked and decoded."""
