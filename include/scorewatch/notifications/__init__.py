"""Hand finished messages to a mail server, a folder, a chat, a pager or a webhook."""
