"""Each chart, defined once in Altair for the pages, the pack and the email."""
