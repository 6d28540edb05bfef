package jsonfile

import "strings"

// Nearest returns the entry of known that is closest to key, ignoring case, and
// the edit distance between them.
func Nearest(key string, known []string) (nearest string, edits int) {
	const longest = 64 // bounds the work for a huge key
	key = strings.ToLower(key[:min(len(key), longest)])
	edits = -1
	for _, k := range known {
		if d := distance(key, strings.ToLower(k)); edits < 0 || d < edits {
			nearest, edits = k, d
		}
	}
	return nearest, edits
}

// distance is the Levenshtein distance.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
