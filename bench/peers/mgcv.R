# mgcv: cubic regression splines, and ridge blocks through paraPen, both chosen by REML.

suppressPackageStartupMessages(library(mgcv))
packages <- "mgcv"

as_frame <- function(X, categorical) {
  frame <- as.data.frame(X)
  frame[categorical + 1] <- lapply(frame[categorical + 1], factor)
  frame
}

# A cubic regression spline needs three knots, and no more knots than distinct values. A category
# of many levels is a random effect.
term <- function(name, column, n_knots) {
  k <- min(n_knots, length(unique(head(column, 5000))))
  if (is.factor(column) && nlevels(column) > 100) {
    return(sprintf("s(%s, bs = 're')", name))
  }
  if (is.factor(column) || k < 3) name else sprintf("s(%s, bs = 'cr', k = %d)", name, k)
}

additive <- function(problem, fitter = "bam", discrete = FALSE) {
  frame <- as_frame(problem$X, problem$categorical)
  pairs <- matrix(names(frame)[problem$interactions + 1], ncol = 2)
  interactions <- sprintf("ti(%s, %s, k = 10)", pairs[, 1], pairs[, 2])
  formula <- reformulate(c(mapply(term, names(frame), frame, problem$n_knots), interactions), "y")
  frame$y <- problem$y
  family <- get(problem$family)()
  fit <- if (fitter == "gam") {
    gam(formula, family, frame, method = "REML")
  } else {
    bam(formula, family, frame, discrete = discrete, nthreads = if (discrete) threads else 1)
  }
  function() {
    new <- as_frame(problem$X_new, problem$categorical)
    list(predictions = predict(fit, new, type = "response"))
  }
}

tune_ridge <- function(problem) {
  columns <- split(seq_along(problem$groups), problem$groups)
  names(columns) <- paste0("block", names(columns))
  blocks <- lapply(columns, function(j) problem$X[, j, drop = FALSE])
  penalties <- lapply(columns, function(j) list(diag(length(j))))
  data <- c(blocks, list(y = problem$y))
  fit <- bam(reformulate(names(blocks), "y"), data = data, paraPen = penalties)
  function() list(lambdas = fit$sp / sum(problem$folds != 0))
}
