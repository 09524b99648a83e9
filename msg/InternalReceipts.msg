# Private: manager to classifiers. Acknowledges the evidence in InternalParcel messages.
uint64[] senders
uint64[] numbers  # For each sender, the last frame that it need not send again
uint64[] dropped  # For each sender, how many of those this manager had to drop
