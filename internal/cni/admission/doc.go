// Package admission lets the agent refuse new pods while it uninstalls, and DEL go on working.
//
// The refusal is a lock that the agent holds, so it cannot outlast the agent.
package admission
