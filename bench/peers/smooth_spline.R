# R's smoothing spline with a knot at every value, tuned by generalised cross-validation.

packages <- "stats"

additive <- function(problem) {
  # With this many knots, the best smoothing parameter lies above the default search range.
  fit <- smooth.spline(problem$X[, 1], problem$y, all.knots = TRUE, control.spar = list(high = 3))
  function() list(predictions = predict(fit, problem$X_new[, 1])$y)
}
