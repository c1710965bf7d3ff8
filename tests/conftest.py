pytest_plugins = ["harness.garbage", "harness.guard", "harness.logs", "harness.fixtures", "harness.selection"]
