package main

// meetPrimary has nothing to do, since Windows has no install --chain.
func meetPrimary(string, bool, runtimeFlags) (warnings []string) { return nil }
