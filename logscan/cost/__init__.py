"""What the ledger and the price lists say: spending so far, plans compared, and advice on indexes."""
