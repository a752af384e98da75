"""Read what the nights stored: for exports, pages, packs, email and notebooks."""
