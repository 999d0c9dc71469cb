# glmnet: a path per fold and ray. cv.glmnet cannot pose the same objective in every fold.

suppressPackageStartupMessages(library(glmnet))
packages <- "glmnet"
glmnet.control(fdev = 0, devmax = 1)

# glmnet rescales penalty factors to mean 1. It also divides a Gaussian y by its SD, which divides
# the ridge part of the penalty by that SD. Both are undone here.
solve_ray <- function(problem, X, y, ray, tol) {
  lambdas <- problem$lambdas[ray, , drop = FALSE]
  factors <- (lambdas[1, ] / lambdas[1, 1])[problem$groups + 1]
  y_scale <- if (problem$family == "gaussian") sqrt(mean((y - mean(y))^2)) else 1
  total <- problem$l1_ratio + (1 - problem$l1_ratio) * y_scale
  glmnet(X, y, problem$family,
    alpha = problem$l1_ratio / total, lambda = lambdas[, 1] * total * mean(factors),
    penalty.factor = factors, standardize = FALSE, thresh = tol, maxit = 1e8,
    type.gaussian = if (nrow(X) > ncol(X)) "covariance" else "naive"
  )
}

members <- function(problem) split(seq_along(problem$rays), problem$rays)

fold_losses <- function(fold, problem, tol) {
  held <- problem$folds == fold
  X <- problem$X[!held, ]
  X_held <- problem$X[held, ]
  y_held <- problem$y[held]
  losses <- numeric(length(problem$rays))
  for (ray in members(problem)) {
    link <- predict(solve_ray(problem, X, problem$y[!held], ray, tol), X_held)
    binomial <- problem$family == "binomial"
    losses[ray] <- colMeans(if (binomial) log1p(exp(link)) - y_held * link else (y_held - link)^2)
  }
  losses
}

cross_validate <- function(problem, tol) {
  losses <- parallel::mclapply(unique(problem$folds), fold_losses, problem, tol, mc.cores = threads)
  best <- which.min(Reduce(`+`, losses))
  solve_ray(problem, problem$X, problem$y, which(problem$rays[1:best] == problem$rays[best]), tol)
  function() list(lambdas = problem$lambdas[best, ])
}

path <- function(problem, tol) {
  coefs <- matrix(0, length(problem$rays), ncol(problem$X))
  intercepts <- numeric(nrow(coefs))
  for (ray in members(problem)) {
    fit <- solve_ray(problem, problem$X, problem$y, ray, tol)
    coefs[ray, ] <- t(as.matrix(fit$beta))
    intercepts[ray] <- fit$a0
  }
  function() list(coefs = coefs, intercepts = intercepts)
}
