"""What `status`, `explain` and the board say of a subscription's records."""
