# Condenses the log of one cmocka executable to a line, its skips and its failures, and appends
# "passed failed skipped" to a file. Variables: title, status (of its exit), seconds, totals.

function fail(text) {
    failed++
    failures = failures text
}

/^\[ RUN      \]/ { test = $NF; output = ""; reason = "no reason given" }
/^skipped: / { reason = substr($0, 10) }
{ output = output "    " $0 "\n" }

# Oclgrind only prints its findings. Refusing a faulty source or binary is not one.
/^\tKernel: |^Invalid (read|write) |^OCLGRIND FATAL/ { reported = 1 }
/^\tError: +CL_/ && $2 !~ /^CL_(BUILD_PROGRAM_FAILURE|INVALID_BINARY)$/ { reported = 1 }

test != "" && match($0, /\[(       OK |  SKIPPED |  FAILED  |  ERROR   )\] [^ ]+$/) && $NF == test {
    verdict = substr($0, RSTART, 12)
    if (reported) {
        fail(output "    Oclgrind reported the above\n")
    } else if (verdict ~ /OK/) {
        passed++
    } else if (verdict ~ /SKIPPED/) {
        skipped++
        skips[reason]++
        names[reason] = names[reason] " " test
    } else {
        fail(output)
    }
    test = output = reported = ""
}

END {
    if (reported) fail("    Oclgrind reported something outside the tests: see the log\n")
    if (status == 124)
        fail(output "    timed out\n")
    else if (test != "" || (status != 0 && !failed))
        fail(output "    exited with status " status "\n")

    text = sprintf("%-4s %-24s %3d s  %d passed", failed ? "FAIL" : "ok", title, seconds, passed)
    text = text (failed ? "; " failed " failed" : "") "\n"
    for (reason in skips) {
        text = text "       skipped " skips[reason] ": " reason
        text = text (reason ~ /^needs the strict layer/ ? "" : " (" substr(names[reason], 2) ")") "\n"
    }
    printf "%s%s", text, failures
    print passed + 0, failed + 0, skipped + 0 >> totals
}
