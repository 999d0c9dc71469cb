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
  if (problem$family == "cox") y <- survival::Surv(y[, 1], y[, 2])
  glmnet(X, y, problem$family,
    alpha = problem$l1_ratio / total, lambda = lambdas[, 1] * total * mean(factors),
    penalty.factor = factors, standardize = FALSE, thresh = tol, maxit = 1e8,
    type.gaussian = if (nrow(X) > ncol(X)) "covariance" else "naive"
  )
}

members <- function(problem) split(seq_along(problem$rays), problem$rays)

rows_of <- function(y, rows) if (is.matrix(y)) y[rows, ] else y[rows]

# A Cox fold is scored against its training rows, as cv.glmnet does by default.
held_out_losses <- function(problem, fit, held) {
  y <- rows_of(problem$y, held)
  if (problem$family == "cox") {
    link <- predict(fit, problem$X)
    deviances <- function(rows) {
      outcome <- survival::Surv(problem$y[rows, 1], problem$y[rows, 2])
      coxnet.deviance(link[rows, , drop = FALSE], outcome)
    }
    return(deviances(TRUE) - deviances(!held))
  }
  link <- predict(fit, problem$X[held, ])
  switch(problem$family,
    gaussian = colMeans((y - link)^2),
    binomial = colMeans(log1p(exp(link)) - y * link),
    multinomial = apply(link, 3, function(eta) {
      mean(log(rowSums(exp(eta))) - eta[cbind(seq_along(y), y + 1)])
    })
  )
}

fold_losses <- function(fold, problem, tol) {
  held <- problem$folds == fold
  X <- problem$X[!held, ]
  losses <- numeric(length(problem$rays))
  for (ray in members(problem)) {
    fit <- solve_ray(problem, X, rows_of(problem$y, !held), ray, tol)
    losses[ray] <- held_out_losses(problem, fit, held)
  }
  losses
}

cross_validate <- function(problem, tol) {
  losses <- parallel::mclapply(unique(problem$folds), fold_losses, problem, tol, mc.cores = threads)
  best <- which.min(Reduce(`+`, losses))
  solve_ray(problem, problem$X, problem$y, which(problem$rays[1:best] == problem$rays[best]), tol)
  function() list(lambdas = problem$lambdas[best, ])
}

# These workloads have a single ray.
joint_path <- function(problem, tol) {
  fit <- solve_ray(problem, problem$X, problem$y, seq_along(problem$rays), tol)
  if (problem$family == "cox") {
    return(function() list(coefs = t(as.matrix(fit$beta)), breslow = 1))
  }
  function() {
    coefs <- simplify2array(lapply(fit$beta, as.matrix))
    list(coefs = aperm(coefs, c(2, 3, 1)), intercepts = t(fit$a0))
  }
}

path <- function(problem, tol) {
  if (problem$family %in% c("cox", "multinomial")) {
    return(joint_path(problem, tol))
  }
  coefs <- matrix(0, length(problem$rays), ncol(problem$X))
  intercepts <- numeric(nrow(coefs))
  for (ray in members(problem)) {
    fit <- solve_ray(problem, problem$X, problem$y, ray, tol)
    coefs[ray, ] <- t(as.matrix(fit$beta))
    intercepts[ray] <- fit$a0
  }
  function() list(coefs = coefs, intercepts = intercepts)
}
