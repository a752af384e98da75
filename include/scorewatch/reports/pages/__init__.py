"""What each page shows for a given address. Serving and guarding them is the plugin's job."""
