# Private: manager to classifiers. For each sender, the last frame that it need not send again.
uint64[] senders
uint64[] numbers
