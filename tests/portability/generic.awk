# Fails if preprocessed C has `char` beside `signed char` in one _Generic, or has no _Generic with
# `signed char` at all. Most versions of MSVC take the two for one type: error C7700.
{ text = text " " $0 }

END {
    gsub(/[(),:]/, " & ", text)
    count = split(text, words)
    for (i = 1; i <= count; i++) {
        if (words[i] == "(") {
            generic[++depth] = words[i - 1] ~ /_Generic$/
            plain[depth] = signed[depth] = 0
        } else if (words[i] == ")") {
            clash += plain[depth] && signed[depth]
            seen += signed[depth--]
        } else if (generic[depth] && words[i] == ":" && words[i - 1] == "char") {
            if (words[i - 2] == ",") plain[depth] = 1
            if (words[i - 2] == "signed") signed[depth] = 1
        }
    }
    if (clash) print "char and signed char share a _Generic"
    exit clash || !seen
}
