package problem

import (
	"fmt"
	"strings"
)

// Closest returns the known word that the typed one is most likely a slip for, or the start of. It returns "" if there is none.
func Closest(typed string, known []string) (closest string) {
	const unlike = 5
	least := unlike
	for _, word := range known {
		a, b := strings.ToLower(typed), strings.ToLower(word)
		isStart := strings.HasPrefix(b, a)
		for a != "" && b != "" && a[0] == b[0] {
			a, b = a[1:], b[1:]
		}
		for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
			a, b = a[:len(a)-1], b[:len(b)-1]
		}
		distance := len(a) + len(b)
		if isStart {
			distance = min(distance, unlike-1)
		}
		if len(typed) > 2 && len(word) > 1 && (isStart || len(a) <= 2 && len(b) <= 2) && distance < least {
			closest, least = word, distance
		}
	}
	return closest
}

// DidYouMean asks about the [Closest] word, as the start of a hint. It returns "" if there is none.
func DidYouMean(typed string, known []string) string {
	if word := Closest(typed, known); word != "" {
		return fmt.Sprintf("did you mean %q? If not, ", word)
	}
	return ""
}

// Quote makes text one word for a shell, since people paste what a hint says.
func Quote(word string) string {
	if word != "" && strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789-_./:@=%+,") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
