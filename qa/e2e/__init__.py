"""ppaflow as it is shipped: the image and the chart, in Pods."""
