// Package segment asks the router of an egress address's holder whether it carries that address.
package segment
