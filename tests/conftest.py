pytest_plugins = ["harness.guard", "harness.logs", "harness.fixtures", "harness.selection"]
