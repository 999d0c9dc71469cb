# Serve one R adapter: Rscript child.R ADAPTER.R. The protocol is that of child.py.

threads <- as.integer(Sys.getenv("OMP_NUM_THREADS", "1"))
source(commandArgs(trailingOnly = TRUE)[1])

load_arrays <- function(folder) {
  values <- jsonlite::read_json(file.path(folder, "index.json"), simplifyVector = TRUE)
  for (name in names(Filter(is.list, values))) {
    shape <- values[[name]]$shape
    type <- if (values[[name]]$dtype == "int32") "integer" else "double"
    values[[name]] <- readBin(file.path(folder, name), type, prod(shape))
    if (length(shape) > 1) dim(values[[name]]) <- shape
  }
  values
}

save_arrays <- function(folder, values) {
  dir.create(folder, showWarnings = FALSE)
  for (name in names(values)) writeBin(as.double(values[[name]]), file.path(folder, name))
  index <- lapply(values, function(value) list(dtype = "float64", shape = I(dim(as.array(value)))))
  jsonlite::write_json(index, file.path(folder, "index.json"), auto_unbox = TRUE)
}

send <- function(reply) {
  cat(jsonlite::toJSON(reply, auto_unbox = TRUE, digits = NA), "\n", sep = "")
  flush(stdout())
}

versions <- sapply(packages, function(name) format(packageVersion(name)), simplify = FALSE)
send(list(versions = c(versions, R = format(getRversion()))))
requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1)) > 0) {
  request <- jsonlite::fromJSON(line)
  start <- Sys.time()
  if (!is.null(request$load)) {
    problem <- load_arrays(request$load)
    gc()
  } else if (!is.null(request$call)) {
    report <- do.call(request$call, c(list(quote(problem)), request$options))
  } else {
    save_arrays(request$report, report())
  }
  send(list(seconds = as.double(Sys.time() - start, units = "secs")))
}
