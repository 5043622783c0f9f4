"""The versioned JSON that we store and exchange, and the text and units of any user's file."""
